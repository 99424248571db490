"""The cohort report: is a mode real, how large is it, and can it be interpreted?"""
