"""Types, box maths and errors that every other layer shares."""
