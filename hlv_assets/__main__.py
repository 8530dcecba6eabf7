from hlv_assets.cli import command

if __name__ == "__main__":
    command()
