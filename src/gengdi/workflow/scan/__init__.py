"""Looking at the files in a folder, and proposing a project that uses them."""
