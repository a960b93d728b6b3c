"""The Lloyd loop, and the assignments of rows to centres that it runs on."""
