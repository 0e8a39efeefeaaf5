from agentmail.cli.main import main

main()
