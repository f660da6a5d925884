"""The thin end of the socket."""
