//! The daily cap, over several runs.
