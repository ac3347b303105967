from palate_service.cli.main import main

main()
