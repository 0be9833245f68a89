"""Downloads index pages and wheels, or parts of wheels, with the user's settings and with retries."""
