"""EXIF, IPTC and XMP, in image files and in sidecars. No pixel is ever decoded or rewritten."""
