path = "../staging-app.tfstate"
