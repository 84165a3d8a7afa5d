from clusterhub.management.main import main

raise SystemExit(main())
