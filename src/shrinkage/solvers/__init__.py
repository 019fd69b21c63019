"""Clean numbers in, one frozen record out. Nothing here prints or warns."""
