"""HTML and Markdown, where the alt text of each image is its caption."""
