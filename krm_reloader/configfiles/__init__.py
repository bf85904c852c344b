"""Files inside ConfigMaps: render, set, validate, and hash by parameter.

An error in any rule fails the whole run. A key is rendered again on every run, so deleting an
override reverts the value. Templates and schemas run in `worker`, whose memory limit needs Linux.
"""
