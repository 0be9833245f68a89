"""`repro writeup`: measures a documented bug again, and updates its pictures, data and tables."""
