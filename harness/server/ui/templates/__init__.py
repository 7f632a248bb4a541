"""The pages, as jinja templates."""
