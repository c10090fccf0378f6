"""pytest suites. All of this runs inside pytest, maybe in another interpreter, so it needs no other package."""
