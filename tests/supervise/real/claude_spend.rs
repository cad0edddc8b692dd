//! What only Claude Code spends, and the modes in which it would escape the budget.
