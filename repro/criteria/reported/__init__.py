"""Criteria from what a report's author says goes wrong. `choosing` picks one."""
