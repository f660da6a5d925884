"""Live sources of rows. Every module here is searched for views."""
