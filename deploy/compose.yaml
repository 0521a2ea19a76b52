# rhonode with Orthanc as its PACS. Every port is published on loopback only.

services:
  rhonode:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      args:
        - TORCH_INDEX
    image: rhonode
    init: true
    restart: unless-stopped
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    ports:
      - "127.0.0.1:11112:11112"
      - "127.0.0.1:8112:8112"
    volumes:
      - rhonode:/var/lib/rhonode
      - ./settings.container.toml:/var/lib/rhonode/settings.toml:ro
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8112/health')"]
      interval: 30s
      start_period: 30s

  orthanc:
    image: orthancteam/orthanc
    restart: unless-stopped
    ports:
      - "127.0.0.1:4242:4242"
      - "127.0.0.1:8042:8042"
    volumes:
      - orthanc:/var/lib/orthanc/db
    environment:
      ORTHANC__DICOM_AET: ORTHANC
      ORTHANC__DICOM_MODALITIES: '{"rhonode": ["RHONODE", "rhonode", 11112]}'
      ORTHANC__REGISTERED_USERS: '{"admin": "${ORTHANC_PASSWORD:?Choose a password for Orthanc}"}'

volumes:
  rhonode:
  orthanc:
