//! Agents and jobs that the agent starts from its shell.
