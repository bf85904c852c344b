"""The way in and the way out: `repo init` and `repo unstamp`."""
