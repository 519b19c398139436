# The game can be told to save but not to hold still. Its RCON is deprecated, so this uses the REST API.
name: palworld
description: Palworld, laid out as in the thijsvanloef/palworld-server-docker image
volumes:
  # The image keeps the saves inside the install, so that volume is required as a whole.
  - name: world
    mountPaths: [/palworld, /palworld/Pal/Saved]
    volatile: [/Pal/Saved/Logs/, /Logs/]
    essential: [Level.sav]
hooks:
  flush:
    - http:
        url: http://localhost:8212/v1/api/save
        method: POST
        basicAuth: {username: admin, passwordEnv: ADMIN_PASSWORD}
        status: 200
recognition:
  images: [thijsvanloef/palworld-server-docker]
  markers: [[Pal/Saved/SaveGames], [SaveGames, Config/LinuxServer/PalWorldSettings.ini]]
