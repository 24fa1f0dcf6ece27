"""Uncertain inputs: the families of distributions, joint inputs and draws made elsewhere."""
