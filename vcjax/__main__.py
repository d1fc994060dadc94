import sys

from vcjax.cli import main

sys.exit(main())
