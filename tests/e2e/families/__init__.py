"""One module for each family of commands, each with a FAMILY. They are found by listing."""
