"""The detached process that owns one session, trains it, and serves its viewers."""
