"""Two compilers on an input that both compile: where their IR parts, and which is slower."""
