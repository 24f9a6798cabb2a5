"""Helps to label data: finds wrong labels, and the unlabelled rows that are most worth one."""
