"""Any Python imports this as it starts, so it keeps to syntax that all of them have."""

import os
import sys

folder = os.path.dirname(os.path.abspath(__file__))
hook = __import__("midwire_coverage") if hasattr(sys, "monitoring") else None
sys.path[:] = [each for each in sys.path if os.path.abspath(each) != folder]

# This module hides the environment's own. If there is none, Python expects the ImportError.
ours = sys.modules.pop("sitecustomize")
try:
    __import__("sitecustomize")
finally:
    if hook:
        hook.start()
