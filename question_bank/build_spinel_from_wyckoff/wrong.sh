# Wrong: keeps the library's default origin choice.
- setting=2,
