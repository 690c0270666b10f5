"""Views of peer feedback."""
