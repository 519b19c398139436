# Put RCON_PASSWORD and RESTIC_PASSWORD in a file .env beside this one. README.md has the rest.
services:
  # The server starts only if no restore is unfinished.
  check:
    image: localhost/savepoint:0.1.0
    entrypoint: [savepoint, recover, --check, --ignore-debt]
    environment:
      SAVEPOINT_TARGET: /etc/savepoint/target.yaml
    user: "0:0"
    volumes: &volumes
      - ./target.yaml:/etc/savepoint/target.yaml:ro
      # Each of the server's volumes, at any path.
      - data:/data
      # Whoever can use this socket is root on the host.
      - /var/run/docker.sock:/var/run/docker.sock
      - state:/var/lib/savepoint
      - ./backups:/backups

  mc:
    image: itzg/minecraft-server
    container_name: mc
    restart: unless-stopped
    # Time to save. The image gives the game 60 s, and Docker's default is 10.
    stop_grace_period: 90s
    depends_on:
      check: {condition: service_completed_successfully}
    environment:
      EULA: ${EULA:?set EULA=TRUE once you accept Minecraft's licence}
      VERSION: "1.21.4"
      RCON_PASSWORD: ${RCON_PASSWORD:?}
    ports: ["25565:25565"]
    volumes: [data:/data]

  savepoint:
    image: localhost/savepoint:0.1.0
    entrypoint: [savepoint]
    command: [run, --init]
    restart: unless-stopped
    init: true
    # Time to turn saving on again, or to start the server.
    stop_grace_period: 3m
    environment:
      SAVEPOINT_TARGET: /etc/savepoint/target.yaml
      RESTIC_PASSWORD: ${RESTIC_PASSWORD:?}
    user: "0:0"
    volumes: *volumes
    healthcheck:
      test: [CMD, savepoint, health]
      interval: 1m

volumes:
  data:
  state:
