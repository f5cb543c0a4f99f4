"""`python -m tiga`."""

import sys

from tiga._command_line import main

sys.exit(main())
