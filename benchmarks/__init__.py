"""Commands that measure accuracy, speed and memory. Run them from the checkout."""
