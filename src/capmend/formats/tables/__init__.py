"""Files that hold the captions of many images."""
