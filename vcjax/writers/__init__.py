"""What `detect` writes, a photo at a time: a module for each format, and the one table that names them."""
