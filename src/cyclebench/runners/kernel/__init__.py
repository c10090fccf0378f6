"""Measuring in a kernel module, with interrupts off."""
