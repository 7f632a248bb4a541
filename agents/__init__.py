"""The built-in agents. The core finds them through entry points, as it finds anyone's."""
