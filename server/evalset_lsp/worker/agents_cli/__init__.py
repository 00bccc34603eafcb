"""What runs inside agents-cli, and the agent's server that it talks to."""
