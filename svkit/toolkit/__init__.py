"""The building blocks that `import svkit` exports. See docs/building-blocks.md."""
