//! A subscription's quota, the usage limit and the daily cap.
