"""A real S3 server, SeaweedFS, on loopback."""

import json

import boto3

from tests.bot.service.processes import free_port, listens, tool

KEY, SECRET, BUCKET = "test-key", "test-secret", "builds"


def start_s3(fleet):
    """Points the fleet's artifact store at a new bucket, and returns a client for it."""
    identity = {"name": "test", "credentials": [{"accessKey": KEY, "secretKey": SECRET}]}
    config = fleet.folder / "s3.json"
    config.write_text(json.dumps({"identities": [identity | {"actions": ["Admin"]}]}))
    ports = {part: free_port() for part in ("master", "volume", "filer", "s3")}
    command = [tool("weed"), "server", "-dir=.", "-ip=127.0.0.1", "-master.telemetry=false"]
    command += ["-master.raftHashicorp", "-master.volumeSizeLimitMB=16", "-volume.max=32"]
    command += ["-volume.minFreeSpace=0", "-s3", f"-s3.config={config}", "-s3.port.iceberg=0"]
    command += ["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]
    for part, port in ports.items():
        command += [f"-{part}.port={port}", f"-{part}.port.grpc={free_port()}"]
    fleet.launch("s3", command).wait_until(lambda: listens(ports["s3"]))

    url = f"http://127.0.0.1:{ports['s3']}"
    fleet.env |= {
        "PASSBLAME_ARTIFACTS_URL": f"s3://{BUCKET}/passblame",
        "AWS_ENDPOINT_URL": url,
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    client = boto3.client(
        "s3", "us-east-1", endpoint_url=url, aws_access_key_id=KEY, aws_secret_access_key=SECRET
    )
    client.create_bucket(Bucket=BUCKET)
    return client
