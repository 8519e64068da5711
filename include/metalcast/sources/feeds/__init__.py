"""Clients for the public price feeds: Westmetall, Sina, the Shanghai Gold Exchange and the ECB."""
