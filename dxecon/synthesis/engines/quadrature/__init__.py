"""The bivariate likelihood and its extensions, with the study effects integrated out.

``likelihood`` states it, ``information`` gives its derivatives, and ``expansion`` is a quicker
approximation for two effects.
"""
