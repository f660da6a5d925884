"""AWS, Azure, Google Cloud and OpenStack: whom a user can be there, the clients, and what they list."""
