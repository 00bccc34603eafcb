from evalset_lsp.cli import main

main()
