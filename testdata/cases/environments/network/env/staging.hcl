path = "../staging-network.tfstate"
