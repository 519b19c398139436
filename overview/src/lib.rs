//! What an administrator is told about servers and their points.
