# A server on a plain host. scripts/demo backs up a copy of this folder.
# Paths are relative to this file. The password comes from RESTIC_PASSWORD or RESTIC_PASSWORD_FILE.
name: survival
repository: ./repo
versions: {game: "1.21.4"}
retention: {keepLast: 1}
volumes:
  - name: world
    path: server/world
    exclude: ["cache/"]
    essential: [level.txt]
  - name: mods
    path: server/mods
  # Not copied. The manifest lists it as something to rebuild before a recovery.
  - name: install
    path: server/install
    role: reconstructible
    reason: Download the 1.21.4 server again
