name: library-desk
agent_directory: app
