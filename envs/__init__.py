"""The built-in environments. The core finds them through entry points, as it finds anyone's."""
