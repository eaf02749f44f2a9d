from django.core.files.base import ContentFile
from django.test import TestCase

from shop.models import Product


class UploadTest(TestCase):
    def test_upload(self):
        product = Product()
        product.manual.save("from_a_test.pdf", ContentFile(b"pdf"))
        self.assertEqual(Product.objects.get().manual.read(), b"pdf")
