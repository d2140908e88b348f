import sys

from gengdi.cli import main

sys.exit(main())
