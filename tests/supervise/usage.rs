//! `supervise usage`.
