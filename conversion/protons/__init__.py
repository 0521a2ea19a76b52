"""Where proton beams stop, and how an error in the image moves that place."""
