//! What only Codex spends, and the versions and modes in which it would escape the budget.
